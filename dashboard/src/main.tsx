import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { keepFocus } from "./focus";
import { startRouting } from "./route";
import { App } from "./shell/App";
import { joinOtherTabs } from "./shell/tabs";
import "./styles";

startRouting();
keepFocus();
joinOtherTabs();

createRoot(document.getElementById("root")!).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
