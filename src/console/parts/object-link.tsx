import type { ComponentChildren, JSX } from "preact";
import { useAction } from "../loading/use-action.js";
import type { StoredObject } from "../routing/links.js";
import { serac } from "../serac.js";
import { session } from "../session.js";
import { Icon } from "./icons.js";
import { Failure } from "./states.js";

/** The browser has to begin reading the bytes within this time. */
const SAVE_MS = 60_000;

/**
 * Opens a stored object in a tab that cannot reach this one. No link carries a token, so for who is signed in it saves
 * the object instead. Plain text, if there is no object.
 */
export function ObjectLink({
  object,
  children,
}: {
  readonly object?: StoredObject;
  readonly children: ComponentChildren;
}): JSX.Element {
  const action = useAction();
  const onClick = (event: Event): void => {
    if (!session || !object) return;
    event.preventDefault();
    action.run(() => save(object));
  };
  return (
    <>
      <a
        class="outside"
        href={object?.href}
        target="_blank"
        rel="noopener noreferrer"
        onClick={onClick}
        onAuxClick={(event) => event.button === 1 && onClick(event)}
      >
        {children}
        {object && <Icon name="outside" />}
      </a>
      <Failure error={action.error} />
    </>
  );
}

async function save({ bucket, key }: StoredObject): Promise<void> {
  const download = await serac.getObject({ bucket, key });
  // Under its own type a blob could be shown as a page, with the console's origin.
  const bytes = new Blob([await download.blob()], { type: "application/octet-stream" });
  const suffix = download.contentEncoding === "gzip" && !key.endsWith(".gz") ? ".gz" : "";
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(bytes),
    download: key.slice(key.lastIndexOf("/") + 1) + suffix,
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), SAVE_MS);
}
