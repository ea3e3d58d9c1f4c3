# One daemon for the containers of one machine. Unpack the tarball beside this file, so that there
# is ./snag, and put the rules in ./rules/rules.ini. See ../containers.md.
x-under-snag: &under-snag
  # The group of the daemon's socket. It need not exist in any image.
  group_add: ["7624"]
  depends_on:
    snag: {condition: service_healthy}
  volumes:
    - ./snag:/opt/snag:ro
    - socket:/run/snag

services:
  snag:
    image: debian:12-slim
    command:
      [/opt/snag/bin/snag, daemon, --socket, /run/snag/snag.sock, --socket-group, "7624",
       --dashboard, "0.0.0.0:7624", -c, /opt/rules/rules.ini, --watch]
    environment:
      SNAG_TOKEN: ${SNAG_TOKEN:?choose a token}
    group_add: ["7624"]
    cap_drop: [ALL]
    ports: ["127.0.0.1:7624:7624"]
    volumes:
      - ./snag:/opt/snag:ro
      - ./rules:/opt/rules:ro
      - socket:/run/snag
    healthcheck:
      test: [CMD, /opt/snag/bin/snag, rules, --socket, /run/snag/snag.sock]
      interval: 1s

  # A program that is linked with glibc needs three variables, and no capability.
  cache:
    <<: *under-snag
    image: redis:7-bookworm
    user: "999"
    cap_drop: [ALL]
    command: [redis-server, --save, "", --protected-mode, "no"]
    environment:
      LD_PRELOAD: /opt/snag/lib/libsnag.so
      SNAG_SOCKET: /run/snag/snag.sock
      SNAG_NAME: cache

  # A Go or static program runs under the relay, whose system calls Docker allows with SYS_PTRACE.
  worker:
    <<: *under-snag
    image: your-go-worker
    user: "1000"
    cap_drop: [ALL]
    cap_add: [SYS_PTRACE]
    entrypoint: [/opt/snag/bin/snag, run, --attach, --relay, --name, worker, --]
    command: [/opt/worker/worker, "0.0.0.0:8080"]
    environment:
      SNAG_SOCKET: /run/snag/snag.sock

volumes:
  socket:
