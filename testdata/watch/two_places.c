// A program whose locale 2 calls wait_here from another place than the others do.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void wait_here(const char *why) {
    puts(why);
    fflush(stdout);
    pause();
}

int main(void) {
    if (atoi(getenv("GOLAUNCH_LOCALE_ID")) == 2) {
        wait_here("waits to recover");
        puts("recovered");
        return 1;
    }
    wait_here("waits to finish");
    return 0;
}
