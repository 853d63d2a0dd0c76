//go:build cgo && linux

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <string.h>

#include "library.h"

static int reaches_others(const struct sockaddr *address) {
	if (!address) return 0;
	if (address->sa_family == AF_INET6) return !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)address)->sin6_addr);
	return address->sa_family == AF_INET;
}

int gl_has_address(const char *interface) {
	struct ifaddrs *all;
	if (getifaddrs(&all)) return 0;
	int found = 0;
	for (const struct ifaddrs *one = all; one; one = one->ifa_next)
		found |= !strcmp(one->ifa_name, interface) && one->ifa_flags & IFF_RUNNING && reaches_others(one->ifa_addr);
	freeifaddrs(all);
	return found;
}
