// What the server knew when it sent the page.
export const { user, agents, workspaces, anyModel, demonstrationAt, invisible, fileLimits } = JSON.parse(
  document.getElementById("setup").textContent,
);

export const byId = (id) => document.getElementById(id);
