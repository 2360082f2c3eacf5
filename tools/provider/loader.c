// SPDX-License-Identifier: GPL-2.0
/*
 * What libibverbs loads. It loads the provider, or says why that does not fit this libibverbs.
 *
 * libibverbs asks for a file that is named after its private ABI, so this one has every such name.
 * The name alone proves nothing: rdma-core 62 changed the table of verbs, and kept the name of 59.
 * BUILT_FOR is the release of rdma-core that the provider was built for.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ADVICE "Programs do not see links of type rrdma until it is built for this libibverbs.\n"

/* The file of libibverbs is libibverbs.so.1.N.RELEASE.N. Returns 0 for a copy with another name. */
static int loaded_release(void)
{
	void *library = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
	struct link_map *map;
	char path[PATH_MAX];
	int release = 0;

	if (!library)
		return 0;
	if (!dlinfo(library, RTLD_DI_LINKMAP, &map) && realpath(map->l_name, path))
		sscanf(basename(path), "libibverbs.so.1.%*d.%d", &release);
	dlclose(library);
	return release;
}

__attribute__((constructor)) static void load_provider(void)
{
	int release = loaded_release();

	if (release && release != BUILT_FOR)
		fprintf(stderr, "rrdma: the provider is for rdma-core %d, but libibverbs is from rdma-core %d. "
			ADVICE, BUILT_FOR, release);
	else if (!dlopen("$ORIGIN/librrdma-provider.so", RTLD_NOW))
		fprintf(stderr, "rrdma: the provider is for rdma-core %d, and does not load: %s. " ADVICE,
			BUILT_FOR, dlerror());
}
