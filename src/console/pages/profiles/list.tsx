/** @jsxImportSource hono/jsx */
import { hasRole } from "../../../accounts/actor.ts";
import { listProfiles, ProfileQuery } from "../../../fleet/profiles.ts";
import { parseInput } from "../../../platform/input.ts";
import { type Answer, page, type Route } from "../../http/route.ts";
import { type MemberVisit, queryOf } from "../../http/visit.ts";
import { Card, Empty } from "../../ui/blocks.tsx";
import type { Option } from "../../ui/fields.tsx";
import { Page } from "../../ui/page.tsx";
import { Pager, Table } from "../../ui/table.tsx";
import { count } from "../../ui/words.ts";

export async function profileOptions({ app, actor }: MemberVisit): Promise<Option[]> {
  return (await listProfiles(app, actor, { limit: 1000 })).data.map(({ id, name }) => [id, name]);
}

async function view(visit: MemberVisit): Promise<Answer> {
  const { data, next_cursor } = await listProfiles(visit.app, visit.actor, parseInput(ProfileQuery, queryOf(visit)));
  const add = hasRole(visit.actor, "admin") && (
    <a class="button primary" href="/profiles/new">
      New profile
    </a>
  );
  return (
    <Page
      title="Profiles"
      about="How the bytes that a device sends become named values."
      actions={data.length > 0 && add}
    >
      <Card flush>
        {data.length === 0 ? (
          <Empty icon="profile" title="No profiles yet" action={add}>
            Start from an example, and see the frame's size as you edit its fields.
          </Empty>
        ) : (
          <Table
            label="Profiles"
            rows={data}
            columns={[
              { head: "Name", cell: (row) => <a href={`/profiles/${row.id}`}>{row.name}</a>, look: "clip" },
              {
                head: "Fields of the last slot",
                cell: (row) => (
                  <span class="muted">
                    {row.slots
                      .at(-1)
                      ?.fields.map((field) => field.name)
                      .join(", ")}
                  </span>
                ),
                look: "wide clip",
              },
              { head: "Frame bytes", cell: (row) => row.slots.at(-1)?.frame_bytes, look: "number wide" },
              { head: "Slots", cell: (row) => row.slots.length, look: "number" },
              { head: "Devices", cell: (row) => count(row.device_count), look: "number" },
            ]}
          />
        )}
        <Pager next={next_cursor} />
      </Card>
    </Page>
  );
}

export const profileListRoutes: Route[] = [page("/profiles", "viewer", view)];
