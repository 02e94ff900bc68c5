/**
 * One socket to one broker, through kafkajs. Each method is one request: nothing here retries.
 *
 * Only kafkajs's protocol layer is used. Its producer can drop records when a leader moves, and its consumer can let
 * aborted records through and cannot read without joining a group.
 */

import type { Socket } from "node:net";
import kafkajs, { type Logger } from "kafkajs";
import Broker from "kafkajs/src/broker/index.js";
import ConnectionPool from "kafkajs/src/network/connectionPool.js";
import Encoder from "kafkajs/src/protocol/encoder.js";
import protocol, { type Exchange } from "kafkajs/src/protocol/requests/index.js";
import { NO_ANSWER, REFUSED_LOGIN, RequestFailure, UNTRUSTED } from "./failures.js";
import { decodeFetch, FETCH_VERSION, type Fetched } from "./fetch-response.js";
import type { TopicPartition } from "./records.js";
import { type Need, refusalOf, topicRefusalOf } from "./refusals.js";
import { isReset, isUntrusted, openSocket, type Security } from "./security.js";
import { TokenCache } from "./token-cache.js";
import { tokenLogin } from "./token-login.js";

export type Log = (level: "debug" | "warn", message: string) => void;

export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface Metadata {
  readonly controller: (Address & { readonly id: number }) | undefined;
  /** The leader of each partition, if it has one, for each topic that exists. */
  readonly leaders: ReadonlyMap<string, readonly (Address | undefined)[]>;
}

export type Settings = ReadonlyMap<string, string | null>;

export interface NewTopic {
  readonly name: string;
  readonly partitions: number;
  readonly replicationFactor: number | undefined;
  readonly settings: Readonly<Record<string, string>>;
}

export interface Producer {
  readonly transactionalId: string;
  readonly producerId: string;
  readonly producerEpoch: number;
}

/** One encoded record batch, and where it goes. */
export interface Append extends TopicPartition {
  readonly batch: Buffer;
}

export interface Produced {
  /** Why, for each batch that some in-sync replica does not have. */
  readonly failures: ReadonlyMap<Append, RequestFailure>;
  /** How long the broker wants no more records, because the client is over its quota. */
  readonly throttleMs: number;
}

/** A partition's first offset, the one after its last replicated record, or the first in an undecided transaction. */
export type Boundary = "start" | "end" | "stable";

const CONNECT_TIMEOUT_MS = 5_000;
const REQUEST_TIMEOUT_MS = 15_000;
/** Shorter than the request's, so that a broker waiting for its replicas still gets to say so. */
const BROKER_TIMEOUT_MS = 10_000;
/** How long before a login expires it is renewed. If that comes too late, the broker hangs up and we connect again. */
const LOGIN_MARGIN_MS = 1000;
const FETCH_BYTES = 1024 * 1024;

const METADATA_VERSION = 6;
const PRODUCE_VERSION = 7;
const ADD_PARTITIONS_VERSION = 1;
const CREATE_TOPICS_VERSION = 3;
const REFUSAL = /Authentication failed|not supported by the server/;
const UNKNOWN_TOPIC = 3;
const NOT_ATTEMPTED = 55;
const BROKER_DEFAULT = -1;
const TRANSACTION_COORDINATOR = 1;
const ALL_REPLICAS = -1;
const READ_UNCOMMITTED = 0;
const READ_COMMITTED = 1;
const EARLIEST = -2;
const LATEST = -1;

/** A broker that expects TLS or a login, or does not, just hangs up. */
const MISMATCH_ADVICE = "If the broker is running, check that ssl and sasl match its listener";

export function addressText({ host, port }: Address): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

export class BrokerConnection {
  private readonly broker: Broker;
  private readonly connection: ConnectionPool["pool"][0];
  private socket: Socket | undefined;
  private socketError: unknown;
  private handshake: Promise<void> | undefined;
  private ended = false;
  /** The other side closed the connection, or accepted it and said nothing. */
  private hungUp = false;

  constructor(
    private readonly address: Address,
    private readonly security: Security,
    log: Log,
  ) {
    const logger = loggerFor(log);
    const { sasl } = security;
    const connectionPool = new ConnectionPool({
      ...address,
      clientId: "graphfeed",
      connectionTimeout: CONNECT_TIMEOUT_MS,
      requestTimeout: REQUEST_TIMEOUT_MS,
      reauthenticationThreshold: LOGIN_MARGIN_MS,
      logger,
      // A password login is copied, because kafkajs stores its authenticator in it.
      sasl:
        sasl instanceof TokenCache ? tokenLogin(sasl, addressText(address), () => this.close()) : sasl && { ...sasl },
      socketFactory: ({ onConnect }) => this.openSocket(onConnect),
    });
    this.broker = new Broker({ connectionPool, logger });
    this.connection = connectionPool.pool[0];

    // Left alone, the queue re-arms a timer with a negative delay for ever: it spins, and newer Nodes print a warning.
    const queue = this.connection.requestQueue;
    const schedule = queue.scheduleCheckPendingRequests.bind(queue);
    queue.scheduleCheckPendingRequests = () => {
      if (queue.pending.length > 0) schedule();
    };
  }

  /** A closed connection stays closed. */
  get closed(): boolean {
    return this.ended;
  }

  /** Fails every request in flight at once, where kafkajs's `disconnect` would wait for them. */
  close(reason = "the connection was closed"): void {
    this.ended = true;
    this.socket?.destroy(new Error(reason));
  }

  connect(): Promise<void> {
    return this.request(() => Promise.resolve());
  }

  /** No names asks for every topic. */
  metadata(topics: readonly string[]): Promise<Metadata> {
    return this.request(async () => {
      const build = protocol.requests.Metadata.protocol({ version: METADATA_VERSION });
      const answer = await this.unchecked(build({ topics, allowAutoTopicCreation: false }));
      const brokers = new Map(answer.brokers.map(({ nodeId, host, port }) => [nodeId, { id: nodeId, host, port }]));
      const leaders = new Map<string, (Address | undefined)[]>();
      for (const { topic, topicErrorCode, partitionMetadata } of answer.topicMetadata) {
        if (topicErrorCode === UNKNOWN_TOPIC) continue;
        if (topicErrorCode !== 0) throw refusalOf(topicErrorCode, { topic, operation: "Describe" });
        const inOrder = partitionMetadata.toSorted((a, b) => a.partitionId - b.partitionId);
        const addresses = inOrder.map(({ leader }) => brokers.get(leader));
        leaders.set(topic, addresses);
      }
      return { controller: brokers.get(answer.controllerId), leaders };
    });
  }

  /** With `validateOnly`, the broker answers as it would, and creates nothing. */
  async createTopic(topic: NewTopic, validateOnly: boolean): Promise<void> {
    const { name, partitions, replicationFactor = BROKER_DEFAULT, settings } = topic;
    const configEntries = Object.entries(settings).map(([setting, value]) => ({ name: setting, value }));
    const topics = [{ topic: name, numPartitions: partitions, replicationFactor, configEntries }];
    const build = protocol.requests.CreateTopics.protocol({ version: CREATE_TOPICS_VERSION });
    const answer = await this.request(() =>
      this.unchecked(build({ topics, validateOnly, timeout: BROKER_TIMEOUT_MS })),
    );
    for (const { errorCode, errorMessage } of answer.topicErrors)
      if (errorCode !== 0) throw topicRefusalOf(errorCode, name, errorMessage);
  }

  topicSettings(topic: string): Promise<Settings> {
    return this.settings(kafkajs.ConfigResourceTypes.TOPIC, topic, { topic, operation: "DescribeConfigs" });
  }

  /** `id` must be this broker's own. */
  brokerSettings(id: number): Promise<Settings> {
    return this.settings(kafkajs.ConfigResourceTypes.BROKER, String(id), {});
  }

  async offset({ topic, partition }: TopicPartition, boundary: Boundary): Promise<bigint> {
    const isolationLevel = boundary === "stable" ? READ_COMMITTED : READ_UNCOMMITTED;
    const topics = [{ topic, partitions: [{ partition, timestamp: boundary === "start" ? EARLIEST : LATEST }] }];
    const need = { topic, operation: "Describe" };
    const answer = await this.request(() => this.broker.listOffsets({ isolationLevel, topics }), need);
    const offset = BigInt(answer.responses[0]?.partitions[0]?.offset ?? -1);
    if (offset < 0n) throw new RequestFailure("OFFSET_NOT_AVAILABLE", "the broker gave no offset");
    return offset;
  }

  /** Batches from the one that holds the offset, up to the last stable offset at most. Aborted ones are among them. */
  fetch({ topic, partition }: TopicPartition, offset: bigint): Promise<Fetched> {
    return this.request(async () => {
      const { request } = protocol.requests.Fetch.protocol({ version: FETCH_VERSION })({
        isolationLevel: READ_COMMITTED,
        maxWaitTime: 0,
        minBytes: 1,
        maxBytes: FETCH_BYTES,
        topics: [{ topic, partitions: [{ partition, fetchOffset: offset.toString(), maxBytes: FETCH_BYTES }] }],
      });
      const decode = (payload: Buffer): Promise<Buffer> => Promise.resolve(payload);
      const fetched = await this.connection.send({ request, response: { decode, parse: decodeFetch } });
      if (fetched.errorCode !== 0) throw refusalOf(fetched.errorCode, { topic, operation: "Read" });
      return fetched;
    });
  }

  async findCoordinator(transactionalId: string): Promise<Address> {
    const { coordinator } = await this.request(
      () => this.broker.findGroupCoordinator({ groupId: transactionalId, coordinatorType: TRANSACTION_COORDINATOR }),
      { transactionalId },
    );
    return { host: coordinator.host, port: coordinator.port };
  }

  async initProducer(transactionalId: string, transactionTimeout: number): Promise<Producer> {
    const answer = await this.request(() => this.broker.initProducerId({ transactionalId, transactionTimeout }), {
      transactionalId,
    });
    return { transactionalId, producerId: answer.producerId, producerEpoch: answer.producerEpoch };
  }

  async addToTransaction(producer: Producer, places: readonly TopicPartition[]): Promise<void> {
    const topics = byTopic(places).map(([topic, same]) => ({ topic, partitions: same.map((one) => one.partition) }));
    const exchange = protocol.requests.AddPartitionsToTxn.protocol({ version: ADD_PARTITIONS_VERSION });
    await this.request(async () => {
      const { errors } = await this.unchecked(exchange({ ...producer, topics }));
      const refusals = errors
        .flatMap(({ topic, partitionErrors }) => partitionErrors.map(({ errorCode }) => ({ topic, errorCode })))
        .filter(({ errorCode }) => errorCode !== 0);
      // Every partition but the one at fault is "not attempted", which would hide a lasting cause such as an ACL.
      const cause = refusals.find(({ errorCode }) => errorCode !== NOT_ATTEMPTED) ?? refusals[0];
      if (cause !== undefined)
        throw refusalOf(cause.errorCode, { ...producer, topic: cause.topic, operation: "Write" });
    });
  }

  /** Appends one batch to each partition. */
  async produce({ transactionalId }: Producer, appends: readonly Append[]): Promise<Produced> {
    const topics = byTopic(appends);
    const body = new Encoder(appends.reduce((sum, { batch }) => sum + batch.length + 300, 300));
    body.writeString(transactionalId).writeInt16(ALL_REPLICAS).writeInt32(BROKER_TIMEOUT_MS).writeInt32(topics.length);
    for (const [topic, same] of topics) {
      body.writeString(topic).writeInt32(same.length);
      for (const { partition, batch } of same) body.writeInt32(partition).writeBytes(batch);
    }
    const { request, response } = protocol.requests.Produce.protocol({ version: PRODUCE_VERSION })({ topicData: [] });
    const answer = await this.request(() =>
      this.unchecked({ request: { ...request, encode: () => Promise.resolve(body) }, response }),
    );

    const failures = new Map<Append, RequestFailure>();
    for (const append of appends) {
      const place = `partition ${append.partition} of ${append.topic}: `;
      const { errorCode = 0, baseOffset = -1 } =
        answer.topics
          .find(({ topicName }) => topicName === append.topic)
          ?.partitions.find(({ partition }) => partition === append.partition) ?? {};
      const need = { transactionalId, topic: append.topic, operation: "Write" };
      if (errorCode !== 0) failures.set(append, refusalOf(errorCode, need, place));
      else if (BigInt(baseOffset) < 0n)
        failures.set(append, new RequestFailure("UNKNOWN", `${place}the broker does not acknowledge the records`));
    }
    return { failures, throttleMs: answer.clientSideThrottleTime };
  }

  async endTransaction(producer: Producer, outcome: "commit" | "abort"): Promise<void> {
    await this.request(() => this.broker.endTxn({ ...producer, transactionResult: outcome === "commit" }), producer);
  }

  private async settings(type: number, name: string, need: Need): Promise<Settings> {
    const answer = await this.request(() => this.broker.describeConfigs({ resources: [{ type, name }] }), need);
    const entries = answer.resources.flatMap((resource) => resource.configEntries);
    return new Map(entries.map((entry) => [entry.configName, entry.configValue]));
  }

  private async request<T>(send: () => Promise<T>, need: Need = {}): Promise<T> {
    let shaken = false;
    try {
      await (this.handshake ??= this.shakeHands());
      shaken = true;
      return await send();
    } catch (error) {
      // On a connection that was accepted, this is a renewed login that met another request, not a wrong setting.
      const mistimed = shaken && error instanceof kafkajs.KafkaJSProtocolError && error.type === "ILLEGAL_SASL_STATE";
      if (error instanceof kafkajs.KafkaJSProtocolError && !mistimed) throw refusalOf(error.code, need);
      if (!(error instanceof kafkajs.KafkaJSError)) throw error;
      this.close();
      // kafkajs reports a connection that breaks during the login in the same way as a wrong password.
      const refused = error instanceof kafkajs.KafkaJSSASLAuthenticationError && REFUSAL.test(error.message);
      const type = refused ? REFUSED_LOGIN : isUntrusted(this.socketError) ? UNTRUSTED : NO_ANSWER;
      const advice = type === NO_ANSWER && (this.hungUp || isReset(this.socketError)) ? MISMATCH_ADVICE : undefined;
      const message = `${addressText(this.address)}: ${error.message.trim()}`;
      throw new RequestFailure(type, message, { cause: error, advice, lost: shaken });
    }
  }

  /** The answer with all its error codes. kafkajs's own check throws the first, whichever topic it concerns. */
  private unchecked<Decoded>({ request, response }: Exchange<Decoded>): Promise<Decoded> {
    return this.connection.send({ request, response: { ...response, parse: (decoded) => decoded } });
  }

  /** kafkajs's connection time-out ends once TCP is up, and a port that is not Kafka may then say nothing. */
  private async shakeHands(): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    try {
      // The token comes first, so that a slow issuer is not taken for a silent broker.
      if (this.security.sasl instanceof TokenCache) await this.security.sasl.current();
      timer = setTimeout(() => {
        this.hungUp = true;
        this.close(`no answer in ${CONNECT_TIMEOUT_MS} ms`);
      }, CONNECT_TIMEOUT_MS);
      await this.broker.connect();
    } catch (error) {
      this.close();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  private openSocket(onConnect: () => void): Socket {
    // kafkajs reconnects by itself, once for each waiting request, and reads all those sockets into one buffer.
    if (this.ended || this.socket !== undefined) throw new Error("the connection was closed");
    this.socket = openSocket(this.address, this.security, onConnect);
    return this.socket
      .once("error", (error) => (this.socketError = error))
      .once("end", () => (this.hungUp = true))
      .once("close", () => (this.ended = true));
  }
}

function byTopic<P extends TopicPartition>(places: readonly P[]): [string, P[]][] {
  const topics = new Map<string, P[]>();
  for (const place of places) topics.set(place.topic, [...(topics.get(place.topic) ?? []), place]);
  return [...topics];
}

/** kafkajs logs every refused request as an error, routine ones too. Those that matter are thrown as well. */
function loggerFor(log: Log): Logger {
  const at =
    (level: "debug" | "warn") =>
    (message: string, extra: object = {}): void => {
      const reason = "error" in extra && typeof extra.error === "string" ? `: ${extra.error}` : "";
      log(level, `kafkajs: ${message}${reason}`);
    };
  const ignore = (): void => undefined;
  const logger: Logger = {
    error: at("debug"),
    warn: at("warn"),
    info: at("debug"),
    debug: ignore,
    namespace: () => logger,
    setLogLevel: ignore,
  };
  return logger;
}
