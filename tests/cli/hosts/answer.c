/* Prints "started". Given a port, it then sends that to one client, and ends. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static const char text[] = "started";
    puts(text);
    uint16_t port = argc == 2 ? (uint16_t)strtol(argv[1], NULL, 10) : 0;
    if (!port)
        return 0;
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 1) != 0)
        return 1;
    int client = accept(listener, NULL, NULL);
    return client < 0 || write(client, text, sizeof text - 1) < 0;
}
