import type { JSX } from "preact";

const PATHS = {
  search: "M10.5 17a6.5 6.5 0 1 0 0-13 6.5 6.5 0 0 0 0 13zm5-1.5L20 20",
  filter: "M4 6h16M7 12h10M10 18h4",
  upload: "M12 16V4M7 9l5-5 5 5M4 16v4h16v-4",
  outside: "M14 5h5v5M19 5l-8 8M10 6H5v13h13v-5",
};

export function Icon({ name }: { readonly name: keyof typeof PATHS }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

/** The page's own icon, whose name only the build knows. */
export function Logo(): JSX.Element {
  return <img src={document.querySelector<HTMLLinkElement>("link[rel=icon]")?.href} alt="" width={26} height={26} />;
}
