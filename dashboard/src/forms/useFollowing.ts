import { useState } from "react";

/** State for fields, which starts afresh whenever the address gives them other values, as after Back. */
export function useFollowing<T>(given: T) {
  const written = JSON.stringify(given);
  const [value, setValue] = useState(given);
  const [followed, setFollowed] = useState(written);
  if (followed !== written) {
    setFollowed(written);
    setValue(given);
  }
  return [value, setValue] as const;
}
