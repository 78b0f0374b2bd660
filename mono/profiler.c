// A profiler module for classic Mono: `mono --profile=ilmap` writes CoreCLR's method, map and module events
// through LTTng-UST.
#include <mono/metadata/assembly.h>
#include <mono/metadata/mono-debug.h>
#include <mono/metadata/profiler.h>
#include <pthread.h>

#include "base/hash.h"
#include "mono/bodies.h"
#include "mono/payloads.h"
#include "mono/tracepoints.h"

#define ENABLED(event) lttng_ust_tracepoint_enabled(DotNETRuntime, event)
#define SEND(event, bytes)                                                                                     \
	lttng_ust_tracepoint(DotNETRuntime, event, (unsigned)(bytes).count, (const char *)(bytes).items)

struct module {
	MonoImage *key;
	UT_hash_handle hh;
	struct writer payload;
};

// Events are sent under the lock, so that their order is that of the changes. Nothing calls into Mono under it:
// Mono's own locks may be held when it calls here.
static struct {
	pthread_mutex_t lock;
	struct bodies bodies;
	struct module *modules; // Those that have been announced.
	bool runtime_announced;
	bool exiting; // Code stays in place until the process ends, whatever Mono frees on the way.
} state = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void unlock(pthread_mutex_t **lock)
{
	pthread_mutex_unlock(*lock);
}

#define LOCK_SCOPE()                                                                                           \
	CLEANUP(unlock) UNUSED pthread_mutex_t *held = (pthread_mutex_lock(&state.lock), &state.lock)

static bool is_module_announced(MonoImage *image)
{
	LOCK_SCOPE();
	return HASH_GET(state.modules, image);
}

// Also called for each method, since a session may have started after the module was loaded.
static void announce_module(MonoImage *image)
{
	if (!ENABLED(ModuleLoad_V2) || is_module_announced(image))
		return;
	CLEANUP(writer_deinit) struct writer runtime = {0}, payload = {0};
	write_runtime_payload(&runtime);
	write_module_payload(&payload, image);
	LOCK_SCOPE();
	struct module *module = runtime.failed || payload.failed ? NULL : HASH_GET_OR_ADD(state.modules, image);
	if (!module || module->payload.bytes.count)
		return;
	if (!state.runtime_announced)
		SEND(RuntimeInformationStart, runtime.bytes);
	state.runtime_announced = true;
	SEND(ModuleLoad_V2, payload.bytes);
	module->payload = payload;
	payload = (struct writer){0};
}

// Not every image is a module: Mono opens a PDB as one too.
static void on_assembly_loaded(UNUSED MonoProfiler *profiler, MonoAssembly *assembly)
{
	announce_module(mono_assembly_get_image(assembly));
}

static void on_image_unloading(UNUSED MonoProfiler *profiler, MonoImage *image)
{
	LOCK_SCOPE();
	struct module *module = HASH_GET(state.modules, image);
	if (!module || state.exiting)
		return;
	SEND(ModuleUnload_V2, module->payload.bytes);
	HASH_DEL(state.modules, module);
	writer_deinit(&module->payload);
	free(module);
}

static void unload(struct body *body)
{
	if (!state.exiting)
		SEND(MethodUnloadVerbose_V1, body->payload);
	bodies_remove(&state.bodies, body);
}

static void load(const struct body *body, const struct writer *map)
{
	LOCK_SCOPE();
	// Mono frees a method's code before it says so, and another thread can take the address in between.
	for (struct body *old; (old = bodies_at(&state.bodies, body->start, body->end)); unload(old)) {
		if (old->method == body->method && old->start == body->start && old->end == body->end)
			return;
	}
	if (!bodies_add(&state.bodies, body))
		return;
	SEND(MethodLoadVerbose_V1, body->payload);
	if (map->bytes.count && !map->failed)
		SEND(MethodILToNativeMap, map->bytes);
}

// The method that Mono passes may be only the one that was asked for; the code's own is the one that runs.
static void on_jit_done(UNUSED MonoProfiler *profiler, UNUSED MonoMethod *requested, MonoJitInfo *code)
{
	if (!ENABLED(MethodLoadVerbose_V1) || mono_jit_info_get_code_size(code) <= 0)
		return;
	void *start = mono_jit_info_get_code_start(code);
	MonoDomain *root = mono_get_root_domain(), *current = mono_domain_get();
	struct body body = {
		.start = (uintptr_t)start,
		.end = (uintptr_t)start + (size_t)mono_jit_info_get_code_size(code),
		.method = mono_jit_info_get_method(code),
		// Code that all domains share belongs to the root.
		.domain = !current || current == root || mono_jit_info_table_find(root, start) ? root : current,
	};
	announce_module(mono_class_get_image(mono_method_get_class(body.method)));
	CLEANUP(writer_deinit) struct writer payload = {0}, map = {0};
	write_method_payload(&payload, code);
	if (ENABLED(MethodILToNativeMap))
		write_map_payload(&map, code, body.domain);
	body.payload = payload.bytes;
	if (!payload.failed)
		load(&body, &map);
}

static void on_method_free(UNUSED MonoProfiler *profiler, MonoMethod *method)
{
	LOCK_SCOPE();
	for (struct body *body; (body = bodies_of(&state.bodies, method));)
		unload(body);
}

static void on_domain_unloading(UNUSED MonoProfiler *profiler, MonoDomain *domain)
{
	LOCK_SCOPE();
	bodies_visit_domain(&state.bodies, domain, unload);
}

static void on_shutdown(UNUSED MonoProfiler *profiler)
{
	LOCK_SCOPE();
	state.exiting = true;
}

__attribute__((visibility("default"))) void mono_profiler_init_ilmap(const char *arguments);

void mono_profiler_init_ilmap(UNUSED const char *arguments)
{
	// Mono keeps no tables without this, and aborts if it is called twice, as it would be under --debug.
	if (!mono_debug_enabled())
		mono_debug_init(MONO_DEBUG_FORMAT_MONO);
	MonoProfilerHandle handle = mono_profiler_create(NULL);
	mono_profiler_set_assembly_loaded_callback(handle, on_assembly_loaded);
	mono_profiler_set_image_unloading_callback(handle, on_image_unloading);
	mono_profiler_set_jit_done_callback(handle, on_jit_done);
	mono_profiler_set_method_free_callback(handle, on_method_free);
	mono_profiler_set_domain_unloading_callback(handle, on_domain_unloading);
	mono_profiler_set_runtime_shutdown_begin_callback(handle, on_shutdown);
}
