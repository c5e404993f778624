// VST3's interfaces as C++ classes, as its SDK has them. Methods that no test calls only hold a
// place.
#pragma once

#include <cstring>
#include <travesty/audio_processor.h>
#include <travesty/component.h>
#include <travesty/factory.h>

struct FUnknown {
  virtual v3_result queryInterface(const v3_tuid iid, void **object) = 0;
  virtual uint32_t addRef() { return 1; }
  virtual uint32_t release() { return 1; }
};

struct IPluginFactory : FUnknown {
  virtual void getFactoryInfo() {}
  virtual int32_t countClasses() = 0;
  virtual v3_result getClassInfo(int32_t index, v3_class_info *info) = 0;
  virtual v3_result createInstance(const v3_tuid cid, const v3_tuid iid, void **object) = 0;
};

struct IComponent : FUnknown {
  virtual void initialize() {}
  virtual void terminate() {}
  virtual void getControllerClassId() {}
  virtual void setIoMode() {}
  virtual void getBusCount() {}
  virtual void getBusInfo() {}
  virtual void getRoutingInfo() {}
  virtual void activateBus() {}
  virtual v3_result setActive(v3_bool state) = 0;
};

struct IAudioProcessor : FUnknown {
  virtual void setBusArrangements() {}
  virtual void getBusArrangement() {}
  virtual void canProcessSampleSize() {}
  virtual void getLatencySamples() {}
  virtual v3_result setupProcessing(v3_process_setup *setup) = 0;
  virtual v3_result setProcessing(v3_bool state) = 0;
  virtual v3_result process(v3_process_data *data) = 0;
};
