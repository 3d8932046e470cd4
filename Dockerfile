FROM oven/bun:1.5.0-slim AS packages
WORKDIR /app
COPY package.json bun.lock ./
# The optional packages are second copies of Bun and PostgreSQL.
RUN bun install --frozen-lockfile --production --omit=optional --ignore-scripts

FROM debian:trixie-slim
# The embedded database's server. Build with an empty value for a smaller image that needs DATABASE_URL.
ARG POSTGRESQL=postgresql-17
RUN apt-get update \
  && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends tini $POSTGRESQL \
  && rm -rf /var/lib/apt/lists /var/lib/postgresql /etc/postgresql /etc/ssl/private/* \
  && useradd --uid 10001 --user-group --home-dir /data waybill \
  && install --directory --owner waybill --group waybill --mode 0700 /data \
  && ln -s /app/src/main.ts /usr/local/bin/waybill

WORKDIR /app
COPY --from=packages /usr/local/bin/bun /usr/local/bin/bun
COPY --from=packages /app/node_modules node_modules
COPY package.json bunfig.toml ./
COPY drizzle drizzle
COPY src src

# See bin/runtime-env.js.
ENV BUN_JSC_forceRAMSize=270000000
ENV WAYBILL_DATA_DIR=/data
ENV WAYBILL_HTTP_HOST=0.0.0.0
USER 10001:10001
VOLUME /data
EXPOSE 8080/tcp 8081/udp
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
  CMD ["bun", "-e", "process.exit((await fetch(`http://127.0.0.1:${process.env.PORT || 8080}/readyz`, { proxy: false })).ok ? 0 : 1)"]
# tini collects what a crashed PostgreSQL leaves behind.
ENTRYPOINT ["tini", "-s", "--", "waybill"]
CMD ["serve"]
