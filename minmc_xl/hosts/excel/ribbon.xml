<?xml version="1.0" encoding="UTF-8"?>
<customUI xmlns="http://schemas.microsoft.com/office/2009/07/customui">
  <ribbon>
    <tabs>
      <tab id="MinMC" label="MinMC">
        <group id="Calibration" label="Calibration">
          <button id="market.quotes" label="Market" size="large"
                  imageMso="ChartTypeOtherInsertGallery" onAction="MinMCButton"
                  screentip="Market from Quotes" supertip="{{ buttons.market }}"/>
          <button id="calibrate.heston" tag="heston" label="Calibrate" size="large"
                  imageMso="ChartTypeXYScatterInsertGallery" onAction="MinMCButton"
                  screentip="Calibrate Heston" supertip="{{ buttons.calibrate }}"/>
          <dynamicMenu id="calibrate.menu" label="Other Models" size="large"
                       imageMso="ChartTypeLineInsertGallery" getContent="MinMCMenu"
                       invalidateContentOnDrop="true" supertip="{{ buttons.calibrate }}"/>
        </group>
        <group id="Pricing" label="Pricing">
          <dynamicMenu id="template.menu" label="Trade Template" size="large"
                       imageMso="TableInsert" getContent="MinMCMenu"
                       invalidateContentOnDrop="true" supertip="{{ buttons.template }}"/>
          <button id="explain.cell" label="Explain Cell" size="large" imageMso="ErrorChecking"
                  onAction="MinMCButton" supertip="{{ buttons.explain }}"/>
          <dynamicMenu id="example.menu" label="Examples" size="large" imageMso="FileOpen"
                       getContent="MinMCMenu" invalidateContentOnDrop="true"
                       supertip="{{ buttons.example }}"/>
        </group>
      </tab>
    </tabs>
  </ribbon>
</customUI>
