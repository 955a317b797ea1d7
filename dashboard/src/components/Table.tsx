import type { ReactNode } from "react";

/** The first `words` columns hold text, and the others figures. */
export function Table({ heads, rows, words = 1 }: { heads: string[]; rows: ReactNode[][]; words?: number }) {
  const kind = (column: number) => (column < words ? undefined : "figure");
  return (
    <table>
      <thead>
        <tr>
          {heads.map((head, column) => (
            <th key={head} className={kind(column)}>
              {head}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((cells, row) => (
          <tr key={row}>
            {cells.map((cell, column) => (
              <td key={column} className={kind(column)}>
                {cell}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
