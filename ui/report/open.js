// Inflates the scripts that the page carries, and runs them. Modules find each other by their new addresses.

document.querySelector(".still").textContent = "Drawing the map and the charts…";
const addresses = {};
for (const { dataset, textContent } of document.querySelectorAll("[data-script]")) {
  const bytes = Uint8Array.from(atob(textContent), (letter) => letter.charCodeAt(0));
  const text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
  const linked = text.replace(/from "\.\/([\w.]+)"/g, (whole, name) => (addresses[name] ? `from "${addresses[name]}"` : whole));
  const src = (addresses[dataset.script] = URL.createObjectURL(new Blob([linked], { type: "text/javascript" })));
  const type = dataset.script === "deck" ? "text/javascript" : "module";
  await new Promise((onload) => document.head.append(Object.assign(document.createElement("script"), { src, type, onload })));
}
