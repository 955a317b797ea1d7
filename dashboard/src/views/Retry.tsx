import { useMutation, useQueryClient } from "@tanstack/react-query";
import { RotateCw } from "lucide-react";
import { useState } from "react";
import { call } from "../api/client";
import type { Scope } from "../api/endpoints";
import { Confirm } from "../components/Confirm";
import { Notice } from "../components/States";

/** Tries again the failing work of some memories. That can cost money, so it asks first. */
export function Retry({ scopes }: { scopes: Scope[] }) {
  const client = useQueryClient();
  const [asking, setAsking] = useState(false);
  const close = () => setAsking(false);
  const retry = useMutation({
    mutationFn: async () => {
      // One damaged record must not hold up the others, nor have its error shown while they still run.
      const tries = scopes.map((scope) => call("POST jobs/retry", { scope }));
      await Promise.allSettled(tries);
      return { mended: (await Promise.all(tries)).every(({ jobs, failed }) => !jobs.length && !failed) };
    },
    onSuccess: close,
    onSettled: () => void client.invalidateQueries(),
  });
  if (!scopes.length && !retry.data && !asking) return null;
  return (
    <div className="padded stack">
      {scopes.length > 0 && (
        <div className="actions">
          <button type="button" onClick={() => setAsking(true)}>
            <RotateCw size={15} /> {retry.isPending ? "Retrying…" : "Retry now"}
          </button>
        </div>
      )}
      {retry.data && (
        <Notice warn={!retry.data.mended}>{retry.data.mended ? "The retry worked." : "The retry failed."}</Notice>
      )}
      {asking && (
        <Confirm title="Retry this work?" action="Retry it" write={retry} onConfirm={retry.mutate} onClose={close}>
          <p>This may call the server’s model and its embedder. Their providers may charge for that.</p>
        </Confirm>
      )}
    </div>
  );
}
