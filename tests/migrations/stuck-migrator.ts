// Migrates the database at the first argument, and stays in a long statement in the middle of the data step.
import { sql } from "drizzle-orm";
import { migrateTestDatabase } from "../support/database.ts";
import { copyStep } from "./fixture.ts";

const [url, folder] = process.argv.slice(2);
const during = async (cursor, tx) => void (cursor === 400 && (await tx.execute(sql`select pg_sleep(3600)`)));
await migrateTestDatabase(url, { folder, steps: [copyStep({ during })] });
