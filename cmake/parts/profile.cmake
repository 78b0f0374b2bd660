ilmap_embed(flamegraph_page ${PROJECT_SOURCE_DIR}/consumer/profile/flamegraph.html)
