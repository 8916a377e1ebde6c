import type { ComponentChildren, JSX } from "preact";
import { useId, useLayoutEffect } from "preact/hooks";

interface PageProps {
  readonly title: string;
  /** The pages above it, as labels and links. */
  readonly trail?: readonly (readonly [string, string])[];
  readonly summary?: ComponentChildren;
  readonly actions?: ComponentChildren;
  readonly children: ComponentChildren;
}

export function Page({ title, trail = [], summary, actions, children }: PageProps): JSX.Element {
  useLayoutEffect(() => void (document.title = `${title} · Serac`), [title]);
  return (
    <>
      <div class="page-head">
        <div>
          <div class="page-title">
            {trail.map(([label, link]) => (
              <a href={link}>{label}</a>
            ))}
            <h1>{title}</h1>
          </div>
          {summary && <p class="muted">{summary}</p>}
        </div>
        {actions && <div class="actions">{actions}</div>}
      </div>
      {children}
    </>
  );
}

interface TabsProps {
  readonly label: string;
  /** The label of each tab, by its name in the address. */
  readonly names: Readonly<Record<string, string>>;
  readonly current: string;
  linkTo(name: string): string;
}

export function Tabs({ label, names, current, linkTo }: TabsProps): JSX.Element {
  return (
    <nav class="tabs" aria-label={label}>
      {Object.entries(names).map(([name, text]) => (
        <a key={name} href={linkTo(name)} aria-current={name === current ? "page" : undefined}>
          {text}
        </a>
      ))}
    </nav>
  );
}

interface CardProps {
  readonly title: string;
  readonly actions?: ComponentChildren;
  readonly children: ComponentChildren;
}

export function Card({ title, actions, children }: CardProps): JSX.Element {
  const id = useId();
  return (
    <section class="card" aria-labelledby={id}>
      <div class="card-head">
        <h2 id={id}>{title}</h2>
        {actions && <div class="actions">{actions}</div>}
      </div>
      {children}
    </section>
  );
}
