#include "consumer/input/formats.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"

static const struct input_format *const formats[] = {
	&nettrace_input, &netperf_input, &etl_input, &ctf_input, &dump_input,
};

const struct input_format *format_of_bytes(const uint8_t *head, size_t size)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (formats[i]->recognise(head, size))
			return formats[i];
	}
	return NULL;
}

const struct input_format *format_of_url(const char *url)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		for (const char *const *prefix = formats[i]->url_prefixes; prefix && *prefix; prefix++) {
			if (text_starts_with(url, *prefix))
				return formats[i];
		}
	}
	return NULL;
}

const struct input_format *format_of_damaged_part(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (formats[i]->part_pattern && fnmatch(formats[i]->part_pattern, path, 0) == 0)
			return formats[i];
	}
	return NULL;
}

const struct input_format *format_of_empty_folder(const char *path)
{
	const char *end = path + strlen(path) - text_ends_with(path, "/");
	const char *slash = memrchr(path, '/', (size_t)(end - path)), *name = slash ? slash + 1 : path;
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		const char *wanted = formats[i]->empty_folder;
		if (wanted && name + strlen(wanted) == end && text_starts_with(name, wanted))
			return formats[i];
	}
	return NULL;
}

struct ilmap_error *not_a_trace(const uint8_t *head, size_t size)
{
	static const struct {
		const char *magic, *what;
	} mistakes[] = {
		{"PERFILE2", "perf data, which `ilmap perf` takes with -i"},
		{"\177ELF", "an ELF program or core file"},
		{"MDMP", "a Windows memory dump"},
		{"MZ", "a dll or Windows program"},
		{"BSJB", "a PDB"},
		{"\xd0\xcf\x11\xe0",
		 "an OLE compound file, as an older .diagsession is; only the zip form is read, so expand it on Windows "
		 "with `VSDiagnostics.exe expandDiagSession FILE` and name the folder"},
		{"BZh", "bzip2 data, which must be unpacked first"},
		{"7z\xbc\xaf", "a 7-Zip archive, which must be unpacked first"},
		{"version https://git-lfs", "a Git LFS pointer, whose file `git lfs pull` fetches"},
	};
	if (!size)
		return error_new(ERROR_FORMAT, "is empty");
	for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
		if (size >= strlen(mistakes[i].magic) &&
		    memcmp(head, mistakes[i].magic, strlen(mistakes[i].magic)) == 0)
			return error_new(ERROR_FORMAT, "is not a trace but %s", mistakes[i].what);
	}
	return error_new(ERROR_FORMAT,
			 "is not a trace: not nettrace, netperf, ETL, LTTng, an ilmap dump or an archive");
}
