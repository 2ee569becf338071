/* Preloaded into the evaluator, this stands in for Gramine's /dev/attestation and its mounts.
 *
 * As in Gramine, a quote is made when its file is opened, from the last report data written. That
 * waits for the quoting service with no timeout, and no other file can be opened meanwhile. Any
 * failure is EACCES. MOCK_ATTESTATION names a folder with the other files and the service's socket.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define DEVICE "/dev/attestation/"
#define MOUNT "/host/"

static pthread_mutex_t paths = PTHREAD_MUTEX_INITIALIZER;

static int open_quote(int folder) {
    char report_data[64] = {0}, quote[8192];
    int file = openat(folder, "user_report_data", O_RDONLY);
    (void)!read(file, report_data, sizeof report_data);
    close(file);

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/aesm.socket", folder);
    int service = socket(AF_UNIX, SOCK_STREAM, 0);
    ssize_t length = 0;
    if (connect(service, (struct sockaddr *)&address, sizeof address) == 0 &&
        write(service, report_data, sizeof report_data) > 0)
        length = recv(service, quote, sizeof quote, MSG_WAITALL);
    close(service);
    if (length <= 0)
        return errno = EACCES, -1;
    file = memfd_create("quote", 0);
    (void)!pwrite(file, quote, length, 0);
    return file;
}

int open64(const char *path, int flags, ...) {
    pthread_mutex_lock(&paths);
    int folder = openat(AT_FDCWD, getenv("MOCK_ATTESTATION"), O_PATH), file;
    if (strcmp(path, DEVICE "quote") == 0)
        file = open_quote(folder);
    else if (strncmp(path, DEVICE, strlen(DEVICE)) == 0)
        file = openat(folder, path + strlen(DEVICE), flags, 0600);
    else
        file = openat(AT_FDCWD, path + (strncmp(path, MOUNT, strlen(MOUNT)) ? 0 : strlen(MOUNT)),
                      flags, 0600);
    int cause = errno;
    close(folder);
    pthread_mutex_unlock(&paths);
    return errno = cause, file;
}
