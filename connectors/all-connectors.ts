import type { Connector } from "./connector.js";
import { fileConnector } from "./file/connector.js";
import { kafkaConnector } from "./kafka/connector.js";
import { lanceConnector } from "./lance/mirror/connector.js";
import { parquetConnector } from "./parquet/connector.js";
import { postgresConnector } from "./postgres/connector.js";
import { redisConnector } from "./redis/connector.js";
import { webhookConnector } from "./webhook/connector.js";

export const CONNECTORS: readonly Connector[] = [
  kafkaConnector,
  redisConnector,
  webhookConnector,
  fileConnector,
  postgresConnector,
  lanceConnector,
  parquetConnector,
];
