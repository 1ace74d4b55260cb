FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
# Every native module comes prebuilt, and the sources that `prepare` needs are not here yet.
RUN npm ci --ignore-scripts
COPY tsconfig.json rolldown.config.js main.ts ./
COPY src src
RUN npm run build:main && npm prune --omit=dev --ignore-scripts

FROM node:24-slim
WORKDIR /app
ENV NODE_ENV=production STATE_DIR=/app/state HTTP_HOST=0.0.0.0
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/package.json /app/main.js ./
RUN install -d -o node -g node state
# The user `node`, by number, so that Kubernetes can check runAsNonRoot.
USER 1000:1000
VOLUME /app/state
# With no shell in between, SIGTERM reaches the service, which commits and exits 0.
ENTRYPOINT ["node", "main.js"]
