// A new secret is selected, so that one key copies it.
document.addEventListener("focusin", ({ target }) => target.id === "secret" && target.select());
