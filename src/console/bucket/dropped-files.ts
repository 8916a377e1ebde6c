// From what was dropped or picked to files with their keys.

export interface KeyedFile {
  /** Its path from the dropped folder on, that folder's name included. */
  readonly key: string;
  readonly file: File;
}

export interface Choice {
  readonly files: readonly KeyedFile[];
  /** Whether something inside a folder was passed over. */
  readonly hasLeftOut: boolean;
}

/** Nobody who drops a project means its `.git`, or the secrets in its `.env`. */
const isLeftOut = (name: string): boolean => name.startsWith(".") || name === "node_modules";
const isFolder = (entry: FileSystemEntry): entry is FileSystemDirectoryEntry => entry.isDirectory;
const isFile = (entry: FileSystemEntry): entry is FileSystemFileEntry => entry.isFile;

export function pickedFiles(picked: Iterable<File>): Choice {
  const all = Array.from(picked, (file) => ({ key: file.webkitRelativePath || file.name, file }));
  const files = all.filter(({ key }) => !key.split("/").slice(1).some(isLeftOut));
  return { files, hasLeftOut: files.length < all.length };
}

export async function droppedFiles({ items }: DataTransfer): Promise<Choice> {
  // The items are gone after the first await.
  const dropped = Array.from(items, (item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  const files: KeyedFile[] = [];
  let hasLeftOut = false;

  const walk = async (folder: FileSystemDirectoryEntry): Promise<void> => {
    for await (const entry of entriesOf(folder)) {
      if (isLeftOut(entry.name)) hasLeftOut = true;
      else if (isFolder(entry)) await walk(entry);
      else if (isFile(entry))
        files.push({ key: entry.fullPath.slice(1), file: await new Promise(entry.file.bind(entry)) });
    }
  };
  for (const { entry, file } of dropped) {
    if (entry && isFolder(entry)) await walk(entry);
    else if (file) files.push({ key: file.name, file });
  }
  return { files, hasLeftOut };
}

/** A reader gives about a hundred at a time. */
async function* entriesOf(folder: FileSystemDirectoryEntry): AsyncIterable<FileSystemEntry> {
  const reader = folder.createReader();
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (entries.length === 0) return;
    yield* entries;
  }
}
