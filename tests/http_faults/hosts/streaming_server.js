// Serves what does not simply end: HOST PORT.
//   /events, /documents   one item now, and one more for each request to /next
//   /charge               counts a call, and /charges tells how many there were
//   an upgrade or CONNECT agrees, then echoes
"use strict";
const http = require("http");

const [host, port] = process.argv.slice(2);
const FEEDS = {
  "/events": ["text/event-stream", "data: old news\n\n"],
  "/documents": ["application/json", '{"count":1}\n'],
};
const feeds = [];
let charges = 0;

const server = http.createServer((request, response) => {
  if (request.url in FEEDS) {
    const [type, item] = FEEDS[request.url];
    response.writeHead(200, { "Content-Type": type }).write(item);
    feeds.push(() => response.write(item));
  } else {
    charges += request.url === "/charge";
    if (request.url === "/next") {
      feeds.forEach((send) => send());
    }
    response.end(String(charges));
  }
});

function echoAfter(head) {
  return (request, socket, early) => {
    socket.on("error", () => socket.destroy());
    socket.write(head);
    socket.write(early);
    socket.pipe(socket);
  };
}

server.on("upgrade", echoAfter("HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n"));
server.on("connect", echoAfter("HTTP/1.1 200 OK\r\n\r\n"));
server.listen(Number(port), host);
