import type { ComponentChildren, JSX } from "preact";
import type { Action } from "../loading/use-action.js";

interface FormProps {
  readonly label: string;
  readonly class?: string;
  onSubmit(): void;
  readonly children: ComponentChildren;
}

export function Form({ label, onSubmit, ...rest }: FormProps): JSX.Element {
  const submit = (event: Event): void => {
    event.preventDefault();
    onSubmit();
  };
  return <form aria-label={label} onSubmit={submit} {...rest} />;
}

interface NameFieldProps {
  readonly label: string;
  readonly value: string;
  readonly placeholder?: string;
  readonly required?: boolean;
  onChange(value: string): void;
}

/** For a name, which a phone must not correct or capitalize. */
export function NameField({ label, onChange, ...rest }: NameFieldProps): JSX.Element {
  return (
    <label class="field">
      <span>{label}</span>
      <input
        type="text"
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        onInput={({ currentTarget }) => onChange(currentTarget.value)}
        {...rest}
      />
    </label>
  );
}

interface ActionButtonProps {
  readonly action: Action;
  /** Without it, the button submits its form. */
  work?(): Promise<unknown>;
  readonly class?: string;
  readonly "aria-label"?: string;
  readonly children: ComponentChildren;
}

/** It is never `disabled`, which would drop the focus. */
export function ActionButton({ action, work, ...rest }: ActionButtonProps): JSX.Element {
  const onClick = work && ((): void => action.run(work));
  return <button type={work ? "button" : "submit"} aria-disabled={action.isBusy} onClick={onClick} {...rest} />;
}
