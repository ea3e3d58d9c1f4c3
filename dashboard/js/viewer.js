// A dialog of text to copy or download.

import { byId } from "./dom.js";

const CONFIRM_MS = 1500;

/** Makes `copyButton` copy the text of `source`. */
export function copyOnClick(copyButton, source) {
  copyButton.addEventListener("click", async () => {
    getSelection().selectAllChildren(source);
    try {
      await navigator.clipboard.writeText(source.textContent);
      copyButton.textContent = "Copied";
    } catch {
      // Browsers give the clipboard only to pages on loopback or HTTPS.
      copyButton.textContent = "Press Ctrl+C";
    }
    setTimeout(() => (copyButton.textContent = "Copy"), CONFIRM_MS);
  });
}

/** With `fileName`, the text can also be downloaded. */
export function showText(title, text, fileName) {
  byId("viewer-title").textContent = title;
  byId("viewer-text").textContent = text;
  const link = byId("viewer-download");
  link.hidden = !fileName;
  if (fileName) {
    URL.revokeObjectURL(link.href);
    link.href = URL.createObjectURL(new Blob([text]));
    link.download = fileName;
  }
  byId("viewer").showModal();
}

copyOnClick(byId("viewer-copy"), byId("viewer-text"));
