// Long work on the server. The running job is part of the saved state, so a reload picks it up again.
import { call, withWarnings } from "./api.js";
import { notify, state, update } from "./state.js";

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Wait for the job in the state, showing its progress. Gives its result, or null if it has none. */
export async function finished() {
  const { id } = state.job;
  try {
    for (let wait = 30; ; wait = Math.min(250, 2 * wait)) {
      await pause(wait);
      const status = await call(`jobs/${id}`);
      if (status.state === "done") return withWarnings(status.result);
      if (status.state === "failed") throw new Error(status.error);
      if (status.state === "cancelled") return notify("Cancelled.") ?? null;
      update({ progress: status });
    }
  } finally {
    update({ job: null, progress: null });
  }
}

export const cancel = () => call(`jobs/${state.job.id}`, { method: "DELETE" });
