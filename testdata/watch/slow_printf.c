// Prints numbered lines through stdio's buffer, with pauses in which the end
// of the last block is an unfinished line.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
    for (int i = 0; i < 500; i++) {
        printf("locale %s line %03d of a slow program\n", getenv("GOLAUNCH_LOCALE_ID"), i);
        if (i % 120 == 119) usleep(300000);
    }
    return 0;
}
