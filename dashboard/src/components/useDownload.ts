import { useMutation } from "@tanstack/react-query";
import { send } from "../api/client";
import { useViewing } from "../api/viewing";

const SAVING_MS = 60_000;

/** Saves an export. A plain link could not send the token. */
export function useDownload(fileName: string) {
  const { scope } = useViewing();
  return useMutation({
    mutationFn: async () => {
      const response = await send("GET export", { scope });
      const href = URL.createObjectURL(await response.blob());
      Object.assign(document.createElement("a"), { href, download: fileName }).click();
      setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
    },
  });
}
