# A worker for one project:
#
#   docker build --build-context project=path/to/project --tag my-worker .
#
# Temporal's SDK needs glibc, so Alpine will not do.
FROM node:22-bookworm-slim AS base

FROM base AS package
WORKDIR /opt/evercrew
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY console console
COPY python python
COPY schemas schemas
COPY scripts scripts
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund && rm -r console src scripts

# --build-context replaces this stage.
FROM scratch AS project
COPY examples/quote /

FROM base AS installed
WORKDIR /app/project
COPY --from=project / ./
# Keys and local state stay out of the image, and the project gets the Evercrew that was built above.
RUN rm -rf .env .env.* .evercrew .git node_modules && \
    if [ -f package.json ]; then \
      npm pkg delete dependencies.evercrew devDependencies.evercrew && npm install --omit=dev --no-audit --no-fund; \
    fi && \
    rm -f .npmrc && \
    mkdir ../node_modules && \
    ln -s /opt/evercrew /opt/evercrew/node_modules/zod ../node_modules/

FROM base
# The worker's native code checks TLS against the system's authorities, which the slim image lacks.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -r /var/lib/apt/lists/*
COPY --from=package /opt/evercrew /opt/evercrew
COPY --from=installed --chown=node:node /app /app
RUN ln -s /opt/evercrew/dist/cli/main.js /usr/local/bin/evercrew
WORKDIR /app/project
# The user "node", by number, so that Kubernetes can tell that it is not root.
USER 1000:1000
ENV NODE_ENV=production
EXPOSE 8081 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
  CMD ["node", "--eval", "fetch('http://127.0.0.1:8081/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
# With no shell or npm in between, SIGTERM reaches the worker, which drains.
ENTRYPOINT ["node", "/opt/evercrew/dist/cli/main.js"]
CMD ["worker", "--health", "0.0.0.0:8081", "--metrics", "0.0.0.0:9464", "--log", "info"]
