import { defineConfig } from "vite";

export default defineConfig({
  // Relative, so that the app can be mounted under a prefix.
  base: "./",
  build: {
    outDir: "../agent_memory/server/static",
    emptyOutDir: true,
    // The page's content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    license: { fileName: "third-party-licenses.txt" },
    modulePreload: false,
    rolldownOptions: {
      input: ["index.html", "remembered.html"],
      // They mark the boundary for server components, of which there are none.
      checks: { moduleLevelDirective: false },
    },
  },
  server: { proxy: { "/api": { target: "http://127.0.0.1:8765", changeOrigin: false } } },
});
