import { render } from "preact";
import { App } from "./app.js";
import { followLinksInPlace } from "./routing/navigation.js";
import { restorePlaces } from "./routing/scrolling.js";
import { followOtherTabs } from "./session.js";

followLinksInPlace();
restorePlaces();
followOtherTabs();
// A file that is dropped on another view than a bucket's would take the place of the page, and end its uploads.
for (const type of ["dragover", "drop"] as const) {
  addEventListener(type, (event) => {
    if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
  });
}
render(<App />, document.body);
