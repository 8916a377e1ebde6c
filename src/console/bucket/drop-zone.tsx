import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Icon } from "../parts/icons.js";
import { Failure } from "../parts/states.js";
import { type Choice, droppedFiles, pickedFiles } from "./dropped-files.js";
import type { Uploads } from "./uploads.js";

export function DropZone({ uploads }: { readonly uploads: Uploads }): JSX.Element {
  const [isOver, setOver] = useState(false);
  const [outcome, setOutcome] = useState<{ note?: string; error?: unknown }>({});

  const take = ({ files, hasLeftOut }: Choice): void => {
    uploads.add(files.toSorted((a, b) => (a.key < b.key ? -1 : 1)));
    const notes = [
      files.length === 0 && "That holds no files.",
      hasLeftOut && "Hidden files and node_modules were left out.",
    ];
    setOutcome({ note: notes.filter(Boolean).join(" ") });
  };
  // The whole window takes a drop, so none misses.
  useLayoutEffect(() => {
    const listening = new AbortController();
    const on = (type: "dragover" | "dragleave" | "drop", handle: (data: DataTransfer) => void): void =>
      addEventListener(type, ({ dataTransfer }) => dataTransfer?.types.includes("Files") && handle(dataTransfer), {
        signal: listening.signal,
      });
    on("dragover", () => setOver(true));
    on("dragleave", () => setOver(false));
    on("drop", (data) => {
      setOver(false);
      setOutcome({ note: "Looking for files…" });
      droppedFiles(data).then(take, (error: unknown) => setOutcome({ error }));
    });
    return () => listening.abort();
  }, [uploads]);

  return (
    <section class={isOver ? "drop-zone over" : "drop-zone"} aria-label="Add files">
      <Icon name="upload" />
      <strong>Drop files or folders here</strong>
      <p class="muted">PDF, DOCX, HTML, Markdown, text and code. A file replaces the object of its name.</p>
      <div class="actions">
        <Picker label="Choose files" onChoose={take} />
        <Picker label="Choose a folder" takesFolder onChoose={take} />
      </div>
      <p class="muted" role="status">
        {outcome.note}
      </p>
      <Failure error={outcome.error} />
    </section>
  );
}

interface PickerProps {
  readonly label: string;
  readonly takesFolder?: boolean;
  onChoose(choice: Choice): void;
}

function Picker({ label, takesFolder = false, onChoose }: PickerProps): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  const open = (): void => {
    input.current!.webkitdirectory = takesFolder;
    input.current!.click();
  };
  const onChange = (): void => {
    onChoose(pickedFiles(input.current!.files ?? []));
    // Otherwise the same file, chosen again after an edit, would be no change.
    input.current!.value = "";
  };
  return (
    <>
      <button type="button" onClick={open}>
        {label}
      </button>
      <input ref={input} type="file" multiple hidden onChange={onChange} />
    </>
  );
}
