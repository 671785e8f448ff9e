import { signIn } from "../api.js";
import { action, h } from "../dom.js";

export function signInPage({ show }, proceed) {
  const secret = h("input", {
    type: "password",
    autocomplete: "current-password",
    pattern: "\\s*[!-~]+\\s*",
    required: true,
    autofocus: true,
  });
  const remember = h("input", { type: "checkbox" });
  const onsubmit = action(() => {
    signIn(secret.value.trim(), remember.checked);
    return proceed();
  });
  show(
    h(
      "form.card.narrow.stack",
      { onsubmit },
      h("h1", "Sign in"),
      h(
        "p.quiet",
        "Use the token that the server printed when it first started, or one from your lab's admin.",
      ),
      h("label.field", "Token", secret),
      h("label", remember, " Stay signed in on this computer"),
      h("button.primary", "Sign in"),
    ),
  );
}
