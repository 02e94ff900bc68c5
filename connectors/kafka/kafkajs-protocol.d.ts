/** The parts of kafkajs's protocol layer that the connector uses. They hold for the pinned version only. */

declare module "kafkajs/src/protocol/requests/index.js" {
  export interface Exchange<Decoded> {
    request: object;
    response: { decode(payload: Buffer): Promise<Decoded> };
  }

  interface Api<Arguments, Decoded> {
    protocol(options: { version: number }): (values: Arguments) => Exchange<Decoded>;
  }

  interface MetadataResponse {
    brokers: { nodeId: number; host: string; port: number }[];
    controllerId: number;
    topicMetadata: {
      topic: string;
      topicErrorCode: number;
      partitionMetadata: { partitionId: number; leader: number }[];
    }[];
  }

  interface FetchArguments {
    isolationLevel: number;
    maxWaitTime: number;
    minBytes: number;
    maxBytes: number;
    topics: { topic: string; partitions: { partition: number; fetchOffset: string; maxBytes: number }[] }[];
  }

  interface CreateTopicsArguments {
    timeout: number;
    validateOnly: boolean;
    topics: {
      topic: string;
      numPartitions: number;
      replicationFactor: number;
      configEntries: { name: string; value: string }[];
    }[];
  }

  export const requests: {
    Metadata: Api<{ topics: readonly string[]; allowAutoTopicCreation: boolean }, MetadataResponse>;
    CreateTopics: Api<CreateTopicsArguments, { topicErrors: { errorCode: number; errorMessage: string | null }[] }>;
    Fetch: Api<FetchArguments, unknown>;
    Produce: Api<
      { topicData: [] },
      {
        topics: { topicName: string; partitions: { partition: number; errorCode: number; baseOffset: string }[] }[];
        clientSideThrottleTime: number;
      }
    >;
    AddPartitionsToTxn: Api<
      {
        transactionalId: string;
        producerId: string;
        producerEpoch: number;
        topics: { topic: string; partitions: number[] }[];
      },
      { errors: { topic: string; partitionErrors: { errorCode: number }[] }[] }
    >;
  };
}

declare module "kafkajs/src/protocol/encoder.js" {
  export default class Encoder {
    constructor(initialLength?: number);
    writeInt16(value: number): this;
    writeInt32(value: number): this;
    writeString(value: string): this;
    writeBytes(value: Buffer): this;
  }
}

declare module "kafkajs/src/protocol/recordBatch/crc32C/index.js" {
  export default function crc32C(bytes: Buffer): number;
}

declare module "kafkajs/src/protocol/error.js" {
  import type { KafkaJSProtocolError } from "kafkajs";

  export function createErrorFromCode(code: number): KafkaJSProtocolError;
}

declare module "kafkajs/src/network/connectionPool.js" {
  import type { ISocketFactory, Logger } from "kafkajs";

  interface Connection {
    requestQueue: { pending: unknown[]; scheduleCheckPendingRequests: () => void };
    send<Decoded, Parsed>(exchange: {
      request: object;
      response: { decode(payload: Buffer): Promise<Decoded>; parse(decoded: Decoded): Parsed };
    }): Promise<Parsed>;
  }

  export default class ConnectionPool {
    constructor(options: {
      host: string;
      port: number;
      clientId: string;
      connectionTimeout: number;
      requestTimeout: number;
      logger: Logger;
      socketFactory: ISocketFactory;
      reauthenticationThreshold: number;
      sasl: object | undefined;
    });
    pool: [Connection, Connection];
  }
}

declare module "kafkajs/src/broker/index.js" {
  import type { Logger } from "kafkajs";
  import type ConnectionPool from "kafkajs/src/network/connectionPool.js";

  interface Producer {
    transactionalId: string;
    producerId: string;
    producerEpoch: number;
  }

  export default class Broker {
    constructor(options: { connectionPool: ConnectionPool; logger: Logger });
    connect(): Promise<void>;
    describeConfigs(request: { resources: { type: number; name: string }[] }): Promise<{
      resources: { configEntries: { configName: string; configValue: string | null }[] }[];
    }>;
    listOffsets(request: {
      isolationLevel: number;
      topics: { topic: string; partitions: { partition: number; timestamp: number }[] }[];
    }): Promise<{ responses: { partitions: { offset: string }[] }[] }>;
    findGroupCoordinator(request: { groupId: string; coordinatorType: number }): Promise<{
      coordinator: { host: string; port: number };
    }>;
    initProducerId(request: { transactionalId: string; transactionTimeout: number }): Promise<{
      producerId: string;
      producerEpoch: number;
    }>;
    endTxn(request: Producer & { transactionResult: boolean }): Promise<unknown>;
  }
}
