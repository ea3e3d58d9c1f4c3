// Posts to each URL in turn with fetch, and prints each body and status on a line: BODY URL...
"use strict";
const [body, ...urls] = process.argv.slice(2);

(async () => {
  for (const url of urls) {
    const response = await fetch(url, { method: "POST", body });
    console.log(`${await response.text()} ${response.status}`);
  }
})();
