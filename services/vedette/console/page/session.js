// Who is at this page: a login, or else the name that they give.

import { ask } from "./api.js";
import { $, kept, make, toast } from "./dom.js";
import { icon } from "./icons.js";

export const session = { login: false, name: null, role: "viewer" };

function take({ login, name, role }) {
  Object.assign(session, { login, name, role });
  document.body.classList.toggle("viewer", role !== "operator");
  const words = login ? (name ? `${name}, ${role} · Log out` : "Log in") : kept.get("by") || "Who is on duty?";
  $("#user").replaceChildren(icon("user"), make("span", {}, words));
  $("#user").ariaLabel = words;
  if (role) $("#login").close();
  else if (!$("#login").open) $("#login").showModal();
}

/** Whether the node is there, and lets this page in. */
export async function isLetIn() {
  try {
    take(await ask("session", { patience_s: 3 }));
    return session.role !== null;
  } catch {
    return false;
  }
}

$("#login form").onsubmit = async (event) => {
  event.preventDefault();
  const { user, password } = event.target.elements;
  try {
    take(await ask("session", { method: "POST", body: { name: user.value, password: password.value } }));
    $("#login-problem").textContent = "";
  } catch (refusal) {
    $("#login-problem").textContent = `${refusal.message}.`;
  }
  password.value = "";
};

$("#user").onclick = async () => {
  if (session.login) return ask("session", { method: "DELETE" }).then(() => location.reload(), (refusal) => toast(`You are still logged in. ${refusal.message}.`));
  $("#duty input").value = kept.get("by") ?? "";
  $("#duty").returnValue = "";
  $("#duty").showModal();
};

$("#duty").onclose = () => {
  if ($("#duty").returnValue === "yes") kept.set("by", $("#duty input").value.trim());
  take(session);
};
