"use strict";

const MAX_SHOWN = 200;
const messages = document.getElementById("messages");
const say = (text) => (document.getElementById("status").textContent = text);
let socket, retry;

function show(text) {
  const item = document.createElement("li");
  item.textContent = text; // Never innerHTML: markup in a message stays text.
  messages.prepend(item);
  messages.children[MAX_SHOWN]?.remove();
}

function connect(token, hasWorked) {
  socket = new WebSocket(`wss://${location.host}/ws`, ["push", `token.${token}`]);
  socket.onopen = () => {
    hasWorked = true;
    say("Connected.");
  };
  socket.onmessage = (event) => show(event.data);
  socket.onclose = () => {
    // A browser does not tell a script why a handshake failed.
    if (!hasWorked) return say("Refused: the token is wrong or has expired, or the server is away.");
    say("Connecting again. If this lasts, the token may have expired.");
    retry = setTimeout(connect, 1000 + Math.random() * 4000, token, true);
  };
}

document.getElementById("login").onsubmit = (event) => {
  event.preventDefault();
  clearTimeout(retry);
  if (socket) {
    socket.onclose = null;
    socket.close();
  }
  const token = document.getElementById("token").value.trim();
  if (!/^[\w.-]+$/.test(token)) return say("That is not a token.");
  say("Connecting.");
  connect(token, false);
};
