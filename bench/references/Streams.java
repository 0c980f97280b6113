import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** Kafka Streams under exactly_once_v2, deciding nothing: each record's bytes go to a store and to two outputs. */
public class Streams {
  static class Keep extends ContextualProcessor<Bytes, byte[], Bytes, byte[]> {
    @Override
    public void process(Record<Bytes, byte[]> record) {
      KeyValueStore<Bytes, byte[]> store = context().getStateStore("state");
      store.get(record.key());
      store.put(record.key(), record.value());
      context().forward(record);
    }
  }

  /** The argument is a directory for its state. */
  public static void main(String[] args) {
    String prefix = System.getenv("ARBITER_TOPIC_PREFIX");
    String[] inputs =
        List.of("tool-requested", "tool-succeeded", "tool-failed", "write-completed", "partition-healed").stream()
            .map(type -> prefix + "agent." + type)
            .toArray(String[]::new);
    Topology topology =
        new Topology()
            .addSource("events", inputs)
            .addProcessor("keep", Keep::new, "events")
            .addStateStore(Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore("state"), Serdes.Bytes(), Serdes.ByteArray()), "keep")
            .addSink("decisions", prefix + "arbiter.decisions.retry", "keep")
            .addSink("audit", prefix + "arbiter.audit", "keep");
    Properties settings = new Properties();
    settings.put("application.id", prefix + "streams");
    settings.put("bootstrap.servers", System.getenv("KAFKA_BROKERS"));
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("default.key.serde", Serdes.BytesSerde.class);
    settings.put("default.value.serde", Serdes.ByteArraySerde.class);
    settings.put("state.dir", args[0]);
    new KafkaStreams(topology, settings).start();
  }
}
