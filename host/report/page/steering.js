// The run's state, the commands that steer it, and the list of what has been done to it.

const lrInput = $input("lr");

function drawStatus() {
  const { is_live, is_paused, is_recorded, lr, commands, steps } = data.state;
  const ended = data.summary.status === "running" || !data.summary.status ? "cut short" : data.summary.status;
  $("status").textContent = is_paused ? "paused" : is_live ? "training" : ended;
  $("status").className = is_live && !is_paused ? "live" : "";
  $("steering").hidden = !isServed || !canEdit || !is_live || is_recorded;
  $("pause").textContent = is_paused ? "Resume" : "Pause";
  const unused = commands.filter(({ command, step }) => command.startsWith("lr=") && step !== null && step >= steps);
  lrInput.placeholder = unused.pop()?.command.slice(3) ?? (typeof lr === "number" ? short(lr) : "");
}

/** @param {number | null} step */
const whenEdited = (step) =>
  step !== null ? `from step ${count(step)}` : data.state.is_live ? "waiting" : "on resume";

function drawActivity() {
  const { edits, commands } = data.state;
  const rows = [
    ...edits.map(({ what, step }) => ({ what, step, when: whenEdited(step) })),
    ...commands.map(({ command, step, is_waiting }) => ({
      what: command,
      step: step ?? (is_waiting ? null : -1),
      when: step !== null ? `at step ${count(step)}` : is_waiting ? "waiting" : "too late",
    })),
  ].sort((a, b) => (a.step ?? Infinity) - (b.step ?? Infinity) || 0);
  const list = rows.reverse().map(({ what, when }) => [what, when]);
  fillPanel("activity", rows.length ? [drawTable([], list)] : []);
}

/** @param {string} command */
const steer = (command) =>
  inTurn(async () => {
    await ask("command", { command });
    await catchUp();
  });

$("pause").onclick = () => steer(data.state.is_paused ? "resume" : "pause");
$("checkpoint").onclick = () => steer("checkpoint");
$("stop").onclick = () => isConfirmed($("stop"), "Stop the run?") && steer("stop");
$("set-lr").onclick = () => {
  if (!lrInput.value) return lrInput.focus();
  steer(`lr=${lrInput.value}`);
  lrInput.value = "";
};
lrInput.addEventListener("keydown", (event) => event.key === "Enter" && $("set-lr").click());
