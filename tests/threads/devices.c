// Makes a request of a device node that has the numbers in the arguments. It is opened as a path
// only, so the request reaches no driver.
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

int main(int count, char **arguments) {
    assert(count == 4 && !mknod("node", S_IFCHR, makedev(atoi(arguments[1]), atoi(arguments[2]))));
    int file = open("node", O_PATH);
    unlink("node");
    prctl(PR_SET_NAME, "control");
    assert(ioctl(file, _IO(*arguments[3], 0x22)) == -1);
}
