"use strict";

const MAX_SHOWN = 100;
const table = document.querySelector("tbody");
const say = (text) => (document.getElementById("status").textContent = text);
const rows = new Map();

function show(values) {
  const [station] = values;
  if (!rows.has(station)) {
    if (rows.size === MAX_SHOWN) return;
    rows.set(station, table.insertRow());
  }
  const row = rows.get(station);
  row.replaceChildren();
  // Never innerHTML: the id and the note are a device's own words.
  for (const value of values) row.insertCell().textContent = value;
}

function connect() {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws`);
  socket.onopen = () => say(`Live: the latest record of up to ${MAX_SHOWN} stations.`);
  socket.onmessage = (event) => show(JSON.parse(event.data));
  socket.onclose = () => {
    say("Connecting again.");
    setTimeout(connect, 1000 + Math.random() * 2000);
  };
}

connect();
