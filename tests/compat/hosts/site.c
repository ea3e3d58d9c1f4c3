/* Serves the files of the working directory, one client at a time: PORT. Built with ASan. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static void send_file(int client, int file)
{
    struct stat status;
    if (fstat(file, &status))
        return;
    char head[128];
    int size = snprintf(head, sizeof head,
                        "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %ld\r\n\r\n",
                        (long)status.st_size);
    if (write(client, head, (size_t)size) != size)
        return;
    while (sendfile(client, file, NULL, 1 << 16) > 0)
        continue;
}

static void serve(int client)
{
    char request[1024] = "";
    for (size_t size = 0; !strstr(request, "\r\n\r\n");) {
        ssize_t got = read(client, request + size, sizeof request - 1 - size);
        if (got <= 0)
            return;
        size += (size_t)got;
    }
    char path[64];
    int file = sscanf(request, "GET /%63s", path) == 1 ? open(path, O_RDONLY) : -1;
    if (file < 0)
        return;
    send_file(client, file);
    close(file);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    signal(SIGPIPE, SIG_IGN);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtol(argv[1], NULL, 10)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 16))
        return 1;
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client))
        serve(client);
    return 1;
}
