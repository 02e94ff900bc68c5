FROM node:24-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
# The package's own install script is its build, which needs the sources.
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build
# LanceDB's optional dependencies are embedding libraries, which graphfeed never loads, and its native library, which it does.
RUN mkdir native && mv node_modules/@lancedb/lancedb-linux-*-gnu native/ \
  && npm ci --ignore-scripts --no-audit --no-fund --omit=dev --omit=optional \
  && mv native/* node_modules/@lancedb/

FROM node:24-bookworm-slim
# Node brings its own CA certificates, but Lance uses the system's when it reads S3.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
  && ln -s /app/dist/src/cli/main.js /usr/local/bin/graphfeed \
  && install -d -o 1000 -g 1000 /data
COPY --from=build /app/package.json /app/LICENSE /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
ENV NODE_ENV=production
# The user is a number, since Kubernetes cannot tell from a name that it is not root.
USER 1000:1000
WORKDIR /data
EXPOSE 8080
ENTRYPOINT ["graphfeed"]
CMD ["--help"]
