"use strict";

if (document.body.dataset.retries) setTimeout(() => location.reload(), 1000);
try {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
} catch {}
