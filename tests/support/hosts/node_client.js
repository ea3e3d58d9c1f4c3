// Gets one URL and prints its body: (HOST PORT | PATH). Fails if the body is not whole.
"use strict";
const http = require("http");
const { pipeline } = require("stream/promises");

const [where, port] = process.argv.slice(2);
const target = port ? { host: where, port } : { socketPath: where };
http.get(target, (response) => pipeline(response, process.stdout));
