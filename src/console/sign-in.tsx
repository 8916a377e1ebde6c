import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { useAction } from "./loading/use-action.js";
import { ActionButton, Form } from "./parts/controls.js";
import { Page } from "./parts/page.js";
import { Failure } from "./parts/states.js";
import { signIn } from "./session.js";

export function SignInPage(): JSX.Element {
  const [apiKey, setApiKey] = useState("");
  const action = useAction();
  return (
    <div class="reading stack">
      <Page title="Sign in" summary="This server needs a key. The browser keeps only a token of it, for 12 hours.">
        <Form label="Sign in" class="card" onSubmit={() => action.run(() => signIn(apiKey))}>
          <div class="row">
            <label class="field">
              <span>Key</span>
              <input
                type="password"
                autocomplete="current-password"
                placeholder="serac_…"
                required
                ref={focus}
                value={apiKey}
                onInput={({ currentTarget }) => setApiKey(currentTarget.value)}
              />
            </label>
            <ActionButton action={action} class="primary">
              {action.isBusy ? "Signing in…" : "Sign in"}
            </ActionButton>
          </div>
          <Failure error={action.error} />
          <p class="muted">
            It is the <code>SERAC_API_KEY</code> that <code>serac key create</code> printed, or a token.
          </p>
        </Form>
      </Page>
    </div>
  );
}

function focus(field: HTMLInputElement | null): void {
  field?.focus();
}
