package rig;

import io.apicurio.common.apps.config.DynamicConfigPropertyList;
import java.util.ArrayList;
import javax.enterprise.inject.Produces;
import javax.inject.Singleton;

/** The registry wants a list of the settings that can change while it runs. The tests need none. */
public class NoSettings {
  @Produces
  @Singleton
  DynamicConfigPropertyList none() {
    return new DynamicConfigPropertyList(new ArrayList<>());
  }
}
