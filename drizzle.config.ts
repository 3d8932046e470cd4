import { defineConfig } from "drizzle-kit";

export default defineConfig({ dialect: "postgresql", schema: "./src/db/tables/*/*.ts", out: "./drizzle" });
