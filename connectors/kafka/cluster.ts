/** Finds the broker for a request, and repeats the request while its failure is likely to pass. */

import { setTimeout as delay } from "node:timers/promises";
import { badRequest, GraphfeedError, messageOf, quote } from "../../feed/errors.js";
import { addressText, BrokerConnection, type Address, type Log, type Metadata } from "./broker-connection.js";
import { errorOf, isLasting, isPassing, NO_ANSWER, NO_TOKEN, NOT_READY, RequestFailure } from "./failures.js";
import type { TopicPartition } from "./records.js";
import type { Security } from "./security.js";

const PATIENCE_MS = 10_000;
/** Every commit waits a few milliseconds for its markers, so the first pauses set the pace of small deliveries. */
const FIRST_PAUSE_MS = 1;
const LONGEST_PAUSE_MS = 250;

export class Cluster {
  private readonly seeds: readonly Address[];
  private readonly connections = new Map<string, BrokerConnection>();
  private readonly leaders = new Map<string, readonly (Address | undefined)[]>();
  private readonly coordinators = new Map<string, Address>();
  private readonly closing = new AbortController();

  constructor(
    brokers: readonly string[],
    private readonly security: Security,
    private readonly log: Log,
  ) {
    if (brokers.length === 0) throw badRequest("a Kafka sink needs at least one broker");
    this.seeds = brokers.map(parseAddress);
  }

  /**
   * Runs `request`, again if need be, so it must be safe to repeat and must look its broker up each time.
   * `action` completes "could not …".
   */
  async attempt<T>(action: string, request: () => Promise<T>, mayRepeat = isPassing): Promise<T> {
    const deadline = performance.now() + PATIENCE_MS;
    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 1.5, LONGEST_PAUSE_MS)) {
      try {
        return await request();
      } catch (error) {
        if (!(error instanceof RequestFailure)) throw error;
        if (this.closing.signal.aborted || !mayRepeat(error) || performance.now() > deadline)
          throw errorOf(error, `could not ${action} on Kafka at ${this.seedsText()}: `);
        if (error.type !== "CONCURRENT_TRANSACTIONS") {
          this.leaders.clear();
          this.coordinators.clear();
        }
      }
      await delay(pause);
    }
  }

  /** Fails as soon as the cluster is closed. */
  async wait(milliseconds: number): Promise<void> {
    if (milliseconds === 0) return;
    await delay(milliseconds, undefined, { signal: this.closing.signal }).catch(() => this.requireOpen());
  }

  async anyBroker(): Promise<BrokerConnection> {
    const inUse = [...this.connections.values()].filter((connection) => !connection.closed);
    const candidates = new Set([...inUse, ...this.seeds.map((seed) => this.connectionTo(seed))]);
    try {
      return await Promise.any([...candidates].map((connection) => connection.connect().then(() => connection)));
    } catch (error) {
      const causes: unknown[] = error instanceof AggregateError ? error.errors : [error];
      const failures = causes.filter((cause) => cause instanceof RequestFailure);
      const lasting = failures.find(isLasting);
      if (lasting !== undefined) throw lasting;
      const noToken = failures.find(({ type }) => type === NO_TOKEN);
      if (noToken !== undefined) throw errorOf(noToken, "could not log in to Kafka: ");
      const message = `no Kafka broker answers at ${this.seedsText()} (${causes.map(messageOf).join("; ")})`;
      const advice = failures.map(({ options }) => options.advice).find((one) => one !== undefined);
      throw errorOf(new RequestFailure(NO_ANSWER, message, { cause: error, advice }), "");
    }
  }

  /** No names asks for every topic. */
  async metadata(topics: readonly string[]): Promise<Metadata> {
    const metadata = await (await this.anyBroker()).metadata(topics);
    for (const topic of topics) this.leaders.set(topic, metadata.leaders.get(topic) ?? []);
    return metadata;
  }

  async leader({ topic, partition }: TopicPartition): Promise<BrokerConnection> {
    const address =
      this.leaders.get(topic)?.[partition] ?? (await this.metadata([topic])).leaders.get(topic)?.[partition];
    if (address === undefined) {
      throw new RequestFailure(NOT_READY, `partition ${partition} of ${quote(topic)} is missing or has no leader`);
    }
    return this.connectionTo(address);
  }

  async coordinator(transactionalId: string): Promise<BrokerConnection> {
    const address =
      this.coordinators.get(transactionalId) ?? (await (await this.anyBroker()).findCoordinator(transactionalId));
    this.coordinators.set(transactionalId, address);
    // A broker that throttles records stops reading their connection, and a commit must not wait behind that.
    return this.connectionTo(address, "coordinator");
  }

  connectionTo(address: Address, use: "general" | "coordinator" = "general"): BrokerConnection {
    this.requireOpen();
    const key = `${use} ${addressText(address)}`;
    const known = this.connections.get(key);
    if (known !== undefined && !known.closed) return known;
    const connection = new BrokerConnection(address, this.security, this.log);
    this.connections.set(key, connection);
    return connection;
  }

  close(): void {
    this.closing.abort();
    for (const connection of this.connections.values()) connection.close();
  }

  private requireOpen(): void {
    if (this.closing.signal.aborted) throw new GraphfeedError("service_unavailable", "the Kafka sink was closed");
  }

  private seedsText(): string {
    return this.seeds.map(addressText).join(", ");
  }
}

function parseAddress(text: string): Address {
  const match = /^(?:\[([^\]\s]+)\]|([^:/\s]+)):(\d+)$/.exec(text);
  const host = match?.[1] ?? match?.[2];
  const port = Number(match?.[3]);
  if (host === undefined || port < 1 || port > 65535) {
    throw badRequest(`the Kafka broker ${quote(text)} is not of the form host:port`);
  }
  return { host, port };
}
