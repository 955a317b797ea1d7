import type { ReactNode } from "react";
import icon from "../icon.svg";

export function Brand() {
  return (
    <div className="brand">
      <img src={icon} alt="" width={22} height={22} />
      <span>agent-memory</span>
    </div>
  );
}

/** The frame of the pages before a memory is chosen. */
export function Gate({ children }: { children: ReactNode }) {
  return (
    <main className="gate">
      <div className="card">
        <Brand />
        {children}
      </div>
    </main>
  );
}
