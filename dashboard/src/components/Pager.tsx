import { ChevronLeft, ChevronRight } from "lucide-react";
import { number } from "../format";

interface Props {
  /** How many items come before this page, and how many it has. */
  start: number;
  shown: number;
  total?: number;
  back?: () => void;
  forward?: () => void;
  onTurn: () => void;
}

export function Pager({ start, shown, total, back, forward, onTurn }: Props) {
  if (!back && !forward) return null;
  const turn = (move?: () => void) => {
    if (!move) return;
    move();
    onTurn();
  };
  return (
    <nav className="pager" aria-label="Pages">
      <span>{shown > 0 && `${number(start + 1)}–${number(start + shown)}${total ? ` of ${number(total)}` : ""}`}</span>
      {/* Not `disabled`, which would drop the keyboard's focus on reaching the last page. */}
      <button type="button" aria-disabled={!back} onClick={() => turn(back)}>
        <ChevronLeft size={15} /> Previous
      </button>
      <button type="button" aria-disabled={!forward} onClick={() => turn(forward)}>
        Next <ChevronRight size={15} />
      </button>
    </nav>
  );
}
