import type { ReactNode } from "react";
import { Dialog } from "./Dialog";
import { Failure } from "./States";

interface Props {
  title: string;
  action: string;
  danger?: boolean;
  ready?: boolean;
  write: { isPending: boolean; error: Error | null };
  onConfirm: () => void;
  onClose: () => void;
  /** Shown beside the buttons, which stay in sight however long the rest is. */
  footer?: ReactNode;
  children: ReactNode;
}

/** Asks before something that cannot be undone, or that costs money. */
export function Confirm({ title, action, danger, ready = true, write, onConfirm, onClose, footer, children }: Props) {
  const allowed = ready && !write.isPending;
  return (
    <Dialog title={title} className="confirm" onClose={onClose}>
      <div className="detail">{children}</div>
      <footer>
        {footer}
        <Failure error={write.error} />
        <div className="actions end">
          <button type="button" data-first onClick={onClose}>
            {write.isPending ? "Close" : "Cancel"}
          </button>
          <button
            type="button"
            className={`primary ${danger ? "danger" : ""}`}
            aria-disabled={!allowed}
            onClick={() => allowed && onConfirm()}
          >
            {write.isPending ? "Working…" : action}
          </button>
        </div>
      </footer>
    </Dialog>
  );
}
