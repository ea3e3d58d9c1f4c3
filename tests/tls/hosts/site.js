// usage: site.js PORT [CERT KEY [CLIENT_CA]]
// With a certificate it serves HTTP/1.1 and HTTP/2 in TLS, and without one HTTP/2 in the clear.
"use strict";
const fs = require("fs");
const http2 = require("http2");

const [port, cert, key, clientCa] = process.argv.slice(2);
const block = Buffer.from(Array.from({ length: 1 << 16 }, (_, i) => i % 251));
let written = 0;
const seen = [];

function pour(response, left) {
    while (left > 0) {
        const piece = block.subarray(0, left);
        left -= piece.length;
        written += piece.length;
        if (!response.write(piece)) return response.once("drain", () => pour(response, left));
    }
    response.end();
}

function whole(response, text, type = "text/plain") {
    response.setHeader("Content-Type", type);
    response.setHeader("Content-Length", Buffer.byteLength(text));
    response.end(text);
}

const routes = {
    json: (request, response) => whole(response, '{"id": 7, "name": "Ada"}', "application/json"),
    echo: (request, response) => request.pipe(response),
    headers: (request, response) => whole(response, JSON.stringify(request.headers)),
    peer: (request, response) => whole(response, `${request.socket.remotePort}`),
    written: (request, response) => whole(response, `${written}`),
    seen: (request, response) => whole(response, JSON.stringify(seen)),
    bytes: (request, response, size) => pour(response, Number(size)),
    never() {},
    status(request, response, status) {
        response.statusCode = Number(status);
        response.end();
    },
    trailers(request, response) {
        request.resume().on("end", () => {
            response.addTrailers({ "x-sum": request.trailers["x-sum"] ?? "none" });
            response.end("body");
        });
    },
    interim(request, response) {
        response.stream.additionalHeaders({ ":status": 103, link: "</a>" });
        whole(response, "after");
    },
    push(request, response) {
        response.createPushResponse({ ":path": "/pushed" }, (error, pushed) => pushed.end("gift"));
        whole(response, "asked");
    },
    refuse: (request, response) => response.stream.close(http2.constants.NGHTTP2_ENHANCE_YOUR_CALM),
    leave(request, response) {
        response.stream.session.goaway(0, 0, Buffer.from("bye"));
        whole(response, "left");
    },
};

function serve(request, response) {
    const [, name, argument] = request.url.split("?")[0].split("/");
    seen.push(request.url);
    request.on("error", () => {});
    response.on("error", () => {});
    response.setHeader("X-Served-By", "site");
    if (routes[name]) routes[name](request, response, argument);
    else request.resume().on("end", () => whole(response, "hello from a host\n"));
}

const settings = { maxConcurrentStreams: 77 };
const server = cert
    ? http2.createSecureServer({
          settings,
          allowHTTP1: true,
          cert: fs.readFileSync(cert),
          key: fs.readFileSync(key),
          ...(clientCa && { requestCert: true, ca: fs.readFileSync(clientCa) }),
      })
    : http2.createServer({ settings });
server.on("request", serve).on("sessionError", () => {});
server.listen(port, "127.0.0.1");
