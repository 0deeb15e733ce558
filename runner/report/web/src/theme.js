// Light or dark: the system's choice, until the reader makes one.

const THEME_KEY = "gfxmatrix-theme";

/** A sandboxed page has no storage, and throws at the mention of it. @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // The choice then lasts until the page is closed.
  }
}

export function restoreTheme() {
  withStorage((storage) => (document.documentElement.dataset.theme = storage.getItem(THEME_KEY) ?? ""));
}

export function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  const theme = isDark ? "light" : "dark";
  dataset.theme = theme;
  withStorage((storage) => storage.setItem(THEME_KEY, theme));
}
